"""Texts on which tokenisers tend to disagree."""

TEXTS = [
    "Hello world",
    "",
    "Déjà vu: naïve café, paßt schön, mañana, Ångström, e\u0301 and é",
    "木工は、ほぞ穴。木匠用榫头！한국어 문장, Столяр, مرحبا, नमस्ते, สวัสดี",
    "🙂🙂 🚪 👩‍👩‍👧 🇫🇷 ❤️ 👍🏽x",
    "a  b   c    d" + " " * 70 + "e  ",
    "  leading\tand\t\ttabs\n\n\nlines \n \n end\n",
    " ",
    "no\u00a0break\u2003em \u3000wide\u2028line\u0085next \u180e\u180e x\u200bzero \x0b\x1c\x1c y",
    "I'm you're it's they'll we've he'd don't I'M 'S ''s 'tis rock'n'roll ’s",
    "1200 12.5 3,141,592 1e-9 ½ ² Ⅷ ٣٤ x1y22",
    "one<|endoftext|>two <|endoftext|> three  <|endoftext|><|endoftext|><|endoftext",
    "tenontenontenon thethethe !!!??? ---=== aaaaaaa \x01\x7f",
]
