"""How questions are put to a model, the same on every back end."""

from collections.abc import Sequence


def isolated_prompt(question: str) -> str:
    return f"{question} Answer yes or no."


def joint_prompt(questions: Sequence[str]) -> str:
    numbered = "\n".join(f"{n}. {' '.join(question.split())}" for n, question in enumerate(questions, 1))
    return (
        f"{numbered}\nAnswer the questions in order with 1 for yes and 0 for no. "
        f"Reply with exactly {len(questions)} digits and nothing else."
    )
