"""A model whose answers and replies a test writes."""

from sightcheck.errors import ReplyError, SampleError


class ScriptedModel:
    """`answer(prefix, question)` gives P(yes), or raises SampleError. `replies` are generated in turn."""

    hard_answers = False
    hears = False
    is_remote = False
    batch_size = 8

    def __init__(self, answer=lambda prefix, question: 0.95, replies=(), name="scripted"):
        self.answer, self.replies, self.name, self.fingerprint = answer, list(replies), name, name
        self.asks, self.prompts = [], []

    def ask(self, asks):
        self.asks += asks
        return [self._answers(ask) for ask in asks]

    def _answers(self, ask):
        try:
            return [self.answer(ask.prefix, question) for question in ask.questions]
        except SampleError as error:
            return error

    def generate(self, prompt, *, system="", max_tokens=1024):
        self.prompts.append((system, prompt))
        if not self.replies:
            raise ReplyError("the script has no more replies")
        return self.replies.pop(0)
