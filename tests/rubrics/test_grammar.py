import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sightcheck.rubrics import Brief, write_built_in
from sightcheck.rubrics.grammar import read_instruction

# An instruction, then one "criterion|subject|shows|hides|words|old_words" for each requirement.
EDITS = """
Make the swan black => Attribute Change|the swan|a black swan
Could you please make the car shiny, thanks => Attribute Change|the car|a shiny car
The sofa should be green. => Attribute Change|the sofa|a green sofa
change the colour of the kite to yellow => Attribute Change|the kite|a yellow kite
change every red cart to blue => Attribute Change|every red cart|blue carts|a red cart
Make the bus stop red => Attribute Change|the bus stop|a red bus stop
Turn the tent into a larger one => Attribute Change|the tent|a larger tent
give the man glasses => Clothing and Props|the man|a man with glasses
have the girl wear a scarf => Clothing and Props|the girl|a girl wearing a scarf
What if she had curly hair? => Face and Expression|the woman|a woman with curly hair
let the dog yawn => Action and Pose|the dog|a dog yawning
let the goat yodel => Action and Pose|the goat|a goat yodeling
Make the dog stop running => Action and Pose|the dog||a dog running
swap tiger for cat => Element Replacement|the tiger|a cat|a tiger
Use a spoon instead of the fork => Element Replacement|the fork|a spoon|a fork
Substitute a pear for the apple => Element Replacement|the apple|a pear|an apple
remove the girl => Element Removal|the girl||a girl
remvoe teh lamp => Element Removal|the lamp||a lamp
can we get rid of the wires? => Element Removal|the wires||wires
There should be no cars => Element Removal|the cars||cars
let there be an owl on the roof => Element Addition|the roof|an owl on the roof
Could we have salt and pepper shakers? => Element Addition||salt and pepper shakers
Add three ducks => Count||three ducks
Move the cup to the left => Position and Size|the cup|a cup on the left
make it watercolor style => Style Change||a picture in watercolor style
Turn day into night => Lighting and Weather||a night scene
Replace the background with a beach => Background Change|the background|a beach in the background
Pan the camera to the left => Camera Change||pan left
Play the video backwards => Action Pace||reversed
Trim the video to 3 seconds => Duration Change||3 seconds
Don't add a hat => Named Content|||a hat
Keep the sign => Named Content|the sign; Text Preservation|the sign
Remove the van without changing her face => Element Removal|the van||a van; Face Identity|her face
Add a kite and make it red => Element Addition||a kite; Attribute Change|the kite|a red kite
Dye the rug red and the bed blue => Attribute Change|the rug|a red rug; Attribute Change|the bed|a blue bed
Change "OPEN" to "SHUT, go home" on the door => Text Content|the door|||SHUT, go home|OPEN
Make the sign say HELLO => Text Content|the sign|||HELLO
Write 'Remove the cat. Add a dog' on the wall => Text Content|the wall|||Remove the cat. Add a dog
Replace the speech with "Hello there." => Dialogue Content||||Hello there.; Lip Synchronization
Make him say good night => Dialogue Content||||good night; Lip Synchronization; Dialogue Preservation
Make him speak French => Voice; Lip Synchronization
Remove the background music => Music|||background music
Mute the video => Silence
Make it louder and faster => Loudness||louder; Action Pace||faster
Add a dog and a barking sound => Element Addition||a dog; Sound Effects||a barking sound
Add applause but keep the music => Sound Effects||applause; Music||music
把杯子变成红色 => Requested Change||把杯子变成红色
去掉背景音乐 => Sound Effects
把照片变成水彩画风格 => Style Change||把照片变成水彩画风格
Have the zebra bent over a hay pile => Attribute Change|the zebra|a zebra bent over a hay pile
Have baby birds follow the hen => Action and Pose|the baby birds|baby birds following the hen
Remove one of its eyes => Element Removal|one of its eyes|one eye missing
Put him in a tuxedo => Clothing and Props|the man|a man in a tuxedo
Instead of a cat, make it a fox => Element Replacement|a cat|a fox|a cat
Change the outfit to a red dress => Clothing and Props|the outfit|a red dress
Change the number of candles to five => Count|the candles|five candles
Leave the door open => Named Content|the open door
I don't want the car in the picture => Element Removal|the car||a car
Turn this into a Lego scene => Style Change||a Lego scene
Invert the colors => Style Change||invert the colors
Invert the colors of the flag => Requested Change||Invert the colors of the flag
Add film grain => Style Change||a picture with film grain
Add a grain silo => Element Addition||a grain silo
Flip horizontally => Camera Change||flip horizontally
Add birds chirping => Sound Effects||birds chirping
Remove the barking dog => Element Removal|the barking dog||a barking dog
Add a jazz band => Element Addition||a jazz band
Don't add any music => Audio Preservation
Don't zoom in => Camera Motion
"""
PROMPTS = """
一个红色的正方形 => Whole Prompt||一个红色的正方形
The ball rolls => Whole Prompt||the ball rolls; Subject||a ball; Action|the ball|a ball rolling
Two owls => Whole Prompt||two owls; Count||two owls
A street with no people => Whole Prompt||a street; Excluded Content|||people
A no parking sign => Whole Prompt||a no parking sign
A pier. The camera pans left. => Whole Prompt||a pier; Camera Change||pan left
A pier, with soft piano music => Whole Prompt||a pier; Music||soft piano music
A pear cut into seven pieces => Whole Prompt||a pear cut into seven pieces; Subject||a pear
A guy dices onions in a pan => Whole Prompt||a guy dices onions in a pan
"""
FIELDS = ("criterion", "subject", "shows", "hides", "words", "old_words")


def cases(table):
    return [line.split(" => ") for line in table.strip().splitlines()]


def summary(instruction, task):
    rubrics = read_instruction(Brief(instruction, task, has_sound=task == "video-edit"))
    return "; ".join("|".join(getattr(rubric, field) for field in FIELDS).rstrip("|") for rubric in rubrics)


@pytest.mark.parametrize(("instruction", "expected"), cases(EDITS))
def test_edit(instruction, expected):
    assert summary(instruction, "video-edit") == expected


@pytest.mark.parametrize(("prompt", "expected"), cases(PROMPTS))
def test_prompt(prompt, expected):
    assert summary(prompt, "text-to-video") == expected


def test_every_survives_in_the_question():
    [rubric] = read_instruction(Brief("change every red cart to blue", "image-edit"))
    assert rubric.question == "Is every red cart now blue?"


def test_order_of_actions():
    assert "Action Order|the cat|a cat jumping then a cat sleeping" in summary(
        "A cat jumps, then sleeps", "text-to-video"
    )


def test_lips_are_checked_only_when_the_prompt_asks_for_speech():
    assert "Lip" not in summary("A man talking to a friend", "text-to-video")
    assert "Lip" in summary('A man says "Welcome home"', "text-to-video")


def test_what_is_excluded_ends_before_the_verb():
    assert summary("A girl without shoes runs", "text-to-image").startswith(
        "Whole Prompt||a girl runs; Excluded Content|||shoes"
    )


def test_the_last_word_of_a_long_prompt_is_kept():
    [whole, *_] = read_instruction(Brief("a very fine " * 50 + "square, blue", "text-to-image"))
    assert whole.shows.endswith("square, blue")


WORDS = """make let have give add remove replace change turn keep don't no not without instead of the a every
    it her him is be should to into with from for on in and then but , . cat cats red bigger running wear sign
    say "HI" " music sound camera left style night background color one 's 3 seconds except stop 红 \x02
    \\1 {}"""
SOUP = st.lists(st.sampled_from(WORDS.split()), max_size=9).map(" ".join)


@settings(max_examples=600, deadline=None, derandomize=True, database=None)
@given(SOUP | st.text(max_size=30), st.sampled_from(["image-edit", "video-edit", "text-to-video"]))
def test_any_wording_gives_rubrics_of_the_handbook(editing, generation, instruction, task):
    brief = Brief(instruction, task, has_sound=True)
    handbook = editing if brief.is_edit else generation
    rubrics = write_built_in(handbook, brief)
    assert 0 < len(rubrics) <= handbook.max_rubrics
    assert all(handbook.find(rubric.criterion).category == rubric.category for rubric in rubrics)
    assert all(handbook.find(rubric.criterion) for rubric in read_instruction(brief))
