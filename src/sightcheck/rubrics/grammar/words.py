"""The built-in writer's English: word lists only. An underscore joins the words of a phrase."""


def _words(text: str) -> frozenset[str]:
    return frozenset(word.replace("_", " ") for word in text.split())


# Grammar
NUMBERS = _words("""
    one two three four five six seven eight nine ten eleven twelve twenty dozen
""")
UNIVERSALS = _words("all every each both")
POSSESSIVES = _words("his her its their my our your")
INDEFINITES = _words("a an some another several many few")
DETERMINERS = _words("the this that these those any no") | INDEFINITES | UNIVERSALS | POSSESSIVES | NUMBERS
PRONOUNS = _words("it this that them they these those he him she her")
VAGUE = _words("everything something anything everyone someone anyone everybody somebody")
PREPOSITIONS = _words("""
    in on at of with without by from to into onto over under above below behind beside between near next
    inside outside around across along through toward towards against beneath underneath among atop for like
""")
RELATIVES = _words("that which who")
COPULAS = _words("""
    be is are was were being become becomes became look looks appear appears seem seems
""")
DEGREES = _words("""
    more less very much all fully completely totally entirely slightly really super half
""")
UNCOUNTED = _words("""
    water milk coffee tea juice wine beer champagne food fruit bread rice popcorn cheese meat pasta soup
    sauce ketchup butter sugar cream broccoli lettuce sushi grass sand snow rain fog mist smoke steam fire
    ice mud dirt dust lava lightning sunlight sunshine hair fur skin makeup lipstick clothing jewelry armor
    furniture luggage trash garbage graffiti text writing music traffic money wood metal gold paper confetti
    space hay moss blood paint glitter noise blur night winter summer autumn spring laughter applause
    thunder speech dialogue wind silence narration jazz footage
""")
IRREGULAR_PLURALS = {
    "man": "men", "woman": "women", "child": "children", "person": "people", "mouse": "mice",
    "goose": "geese", "foot": "feet", "tooth": "teeth", "leaf": "leaves", "knife": "knives",
    "wolf": "wolves", "shelf": "shelves", "scarf": "scarves", "bus": "buses", "ski": "skis",
    "cactus": "cacti",
}  # fmt: skip

# Verbs
ADD = _words("""
    add put place insert include draw attach hang stick plant park set introduce show create generate spawn
    paste overlay sprinkle scatter install build incorporate
""")
REMOVE = _words("""
    remove delete erase eliminate hide omit exclude drop ditch lose clear get_rid_of take_out take_away
    take_off take_down cut_out edit_out crop_out wipe_out wipe_off clean_up shave_off
""")
REPLACE = _words("replace swap substitute exchange switch trade")
CHANGE = _words("""
    change turn transform convert make paint color colour recolor recolour dye tint alter modify edit morph
    render set switch update adjust restyle redraw stylize
""")
KEEP = _words("keep preserve retain maintain leave")
TAMPER = _words("""
    change alter modify touch edit move replace affect cover mute distort damage crop blur
""")
MOVE = _words("""
    move shift relocate reposition rotate flip mirror center centre raise lower bring tilt
""")
RESULTS = {
    "open": "open", "close": "closed", "shut": "shut", "break": "broken", "empty": "empty", "light": "lit",
    "enlarge": "larger", "shrink": "smaller", "widen": "wider", "lengthen": "longer", "shorten": "shorter",
    "brighten": "brighter", "darken": "darker", "blur": "blurred", "sharpen": "sharp", "clean": "clean",
    "straighten": "straight", "curl": "curly", "whiten": "white", "melt": "melted", "freeze": "frozen",
    "fold": "folded", "slice": "sliced", "peel": "peeled", "age": "older", "crack": "cracked",
    "fill": "filled", "cover": "covered", "decorate": "decorated", "wrap": "wrapped", "dress": "dressed",
    "surround": "surrounded", "colorize": "colorful", "desaturate": "grayscale", "pixelate": "pixelated",
}  # fmt: skip
COMMANDS = ADD | REMOVE | REPLACE | CHANGE | KEEP | MOVE | TAMPER | frozenset(RESULTS)
COMMANDS |= _words("""
    give let have get zoom pan crop mute speed slow reverse trim write increase decrease reduce apply use
    take extend avoid ensure fix play dub loop boost enhance improve restore upscale denoise relight
""")
NOUNS_TOO = _words("""
    color colour paint light plant park stick set mirror dress cover open clear clean empty lower center pan
    slice switch wrap drop play slow speed age get take have
""")
ACTIONS = _words("""
    bark bend bite blink bloom blow bounce bow burn carry catch chase cheer chew clap climb close collapse
    come cook crash crawl cross crouch cry cut dance dig dive do drift drink drive drop eat enter explode
    face fall feed fight flap float flow fly fold frown gallop get give glide glow go grab graze grin grow
    hang have hit hold hop hug jog juggle jump kick kiss kneel land laugh lay lean leap learn leave lick lie
    lift look melt move nod open paddle pick play point pose pour press pull push put race raise reach read
    rest ride rise roar roll rotate run sail say scream shake shine shoot shout sing sink sit skate ski
    sleep slide smell smile smoke sniff speak spin splash spread stand stare stick stop stretch surf sway
    swim swing take talk throw touch turn type use wag walk wash watch wave wear whisper wink wrestle write
    yawn yell balance bathe beg breathe build chop contain draw flip gaze howl inspect knock make meow munch
    peck peek pedal perch pet pounce pray punch purr salute serve shrug sip sneeze sprint squat strum tilt
    toss twirl wade wander follow slice stir add carve fetch nibble greet approach
""")
PARTICIPLES = _words("bent torn worn hidden stuck hung split sunk drawn grown eaten bitten fallen thrown")
RETOUCH = _words("""
    upscale enhance improve restore retouch denoise deblur colorize colourise invert redraw repaint restyle
    stylize
""")
IRREGULAR_VERBS = {
    "has": "have", "had": "have", "wore": "wear", "held": "hold", "sat": "sit", "stood": "stand",
    "ate": "eat", "ran": "run", "flew": "fly", "rode": "ride", "drank": "drink", "said": "say",
    "swam": "swim", "threw": "throw", "took": "take", "fell": "fall", "slept": "sleep", "drove": "drive",
}  # fmt: skip
ING_NOUNS = _words("""
    building ceiling painting drawing clothing ring king thing string wing spring morning evening wedding
    railing icing frosting topping lighting lightning earring dressing pudding awning something nothing
    everything anything duckling dumpling viking swing sibling siding bedding stocking landing setting
""")

# Adjectives
COLORS = _words("""
    red orange yellow green blue purple violet pink brown black white gray grey gold golden silver beige tan
    teal turquoise cyan magenta maroon navy crimson scarlet indigo lavender ivory bronze blond blonde
    brunette ginger colorful colourful multicolored rainbow
""")
SIZES = _words("""
    big bigger large larger small smaller tiny huge giant tall taller short shorter long longer wide wider
    narrow narrower little closer nearer further farther higher lower upside
""")
MOODS = _words("""
    happy happier sad sadder angry angrier surprised scared serious sleepy tired excited bald
""")
SHADES = _words("light dark bright pale deep neon pastel hot")
MATERIALS = _words("""
    wood wooden metal glass stone marble brick steel plastic leather paper ice chrome denim concrete
""")
AGES = _words("old older young younger new newer elderly")
OPENNESS = _words("open closed shut empty full")
ADJECTIVES = COLORS | SIZES | MOODS | PARTICIPLES
ADJECTIVES |= _words("""
    old older young younger new newer fat fatter thin thinner thick round square flat curly straight wavy
    shiny glossy matte rusty dirty clean wet dry empty full open shut broken frozen lit wooden metallic
    transparent invisible visible fluffy furry hairy smooth rough soft sharp blurry dark darker bright
    brighter lighter pale modern ripe rotten fresh plain plaid muscular cute scary calm sunny cloudy rainy
    snowy foggy stormy clear grassy sandy muddy rocky asleep awake upright elderly
""")

# Topics
PICTURE = _words("""
    it this everything image picture photo photograph pic video clip scene shot frame footage style look
    setting atmosphere mood
""")
BACKGROUNDS = _words("background backdrop location setting surroundings environment scenery")
ALWAYS_THERE = _words("sky ground floor wall outfit clothes clothing hair hairstyle expression pose font")
"""Whatever replaces one of these is another of its kind."""
STYLES = _words("""
    style styled watercolor watercolour oil_painting painting sketch drawing cartoon cartoonish anime manga
    comic pixel_art pixelated pop_art line_art digital_art illustration claymation 3d_render cgi low_poly
    black_and_white grayscale greyscale monochrome sepia vintage retro cyberpunk steampunk impressionist
    cubist van_gogh monet picasso ghibli pixar disney ukiyo-e charcoal photorealistic realistic live_action
    cinematic noir filter aesthetic saturation saturated contrast vibrant colorful
""")
LIGHTS = _words("""
    lighting weather season night nighttime night-time day daytime daylight sunset sunrise dusk dawn evening
    morning noon golden_hour winter summer autumn fall spring springtime rain rainy raining snow snowy
    snowing snowfall fog foggy mist misty storm stormy thunderstorm sunny cloudy overcast moonlight sunlight
    brighter darker bright dark brightness exposure warmer cooler
""")
CONDITIONS = _words("weather lighting season time day night daytime")
WEATHER_ADJECTIVES = {
    "rain": "rainy",
    "raining": "rainy",
    "snow": "snowy",
    "snowing": "snowy",
    "fog": "foggy",
}
DEPICTIONS = _words("""
    photo photograph image picture portrait shot view close-up closeup painting drawing sketch illustration
    render footage video
""")
FACES = _words("""
    face expression eyes eye mouth lips nose eyebrows hair hairstyle beard mustache moustache smile smiling
    frowning laughing crying winking grinning makeup freckles wrinkles teeth
""")
FACES |= MOODS
CLOTHES = _words("""
    hat cap helmet crown glasses sunglasses goggles mask scarf tie bowtie shirt t-shirt blouse sweater
    hoodie jacket coat suit dress skirt pants trousers jeans shorts socks shoes boots sneakers gloves outfit
    clothes clothing uniform costume necklace earrings backpack wearing holding carrying dressed tuxedo
""")
TEXT_CARRIERS = _words("""
    sign signs signage label labels caption captions logo logos text title subtitle subtitles word words
    letter letters lettering writing headline banner poster billboard watermark license_plate nameplate menu
    slogan
""")
WRITTEN_ON = TEXT_CARRIERS - {"word", "words"}
WRITTEN_ON |= _words("shirt t-shirt jacket screen bubble board card mug cake")
WRITING = _words("""
    write written word words read reads reading spell spells printed labeled labelled titled number price date
""")
PLACES = _words("""
    beach forest woods desert jungle mountain mountains field meadow park garden street road city town
    village kitchen room bedroom bathroom office classroom restaurant cafe stadium stage studio farm ocean
    sea lake river pool sky space moon underwater snow rain night sunset sunrise grass library market
""")
MUSIC = _words("music song melody soundtrack tune bgm jazz")
VOICES = _words("""
    voice voices accent speech dialogue dialog narration narrator voiceover voice-over vocals
""")
SOUNDS = _words("""
    sound sounds audio noise noises volume sfx applause laughter footsteps birdsong echo reverb hum hiss
    ambience audible hear heard mute muted silent silence louder quieter
""")
NOISES = _words("""
    chirping tweeting barking meowing howling roaring growling mooing croaking buzzing humming ringing
    beeping ticking honking cheering rumbling rustling creaking crackling sizzling whistling
    thunder sirens chatter
""")
SPEAKING = _words("""
    say says saying said speak speaks speaking talk talks talking tell tells telling shout shouts shouting
    whisper whispers whispering yell yells yelling sing sings singing ask asks asking reply replies answer
    answers exclaim exclaims announce announces narrate narrates spoken line
""")

# Patterns
STOPS = rf"(?:{'|'.join(sorted(REMOVE))}|mute|silence|cut|strip|stop|kill|turn off|no|without|don't \w+)"
SWAPS = rf"(?:{'|'.join(sorted(REPLACE))}|change|correct|fix|turn|rename|translate|update)"
FOREIGN_SOUND = (
    "声|聲|音乐|音樂|音楽|音频|音效|音量|配音|台词|静音"
    "|음악|소리|música|musique|musik|sonido|geräusch|звук|музык"
)
FOREIGN_STYLE = r"风格|風格|画风|水彩|油画|黑白|스타일|\bestilo\b|\bstil\b|\bстил"
FOREIGN_KEEP = "保留|保持|不变|不變|不要改|残|유지|mant[eé]n|conserv|gard|behalt"
