"""Work for the interpreter: JSON, regular expressions, dictionaries and sorting."""

import collections
import json
import random
import re
import sys

generator = random.Random(1)
for _ in range(int(sys.argv[1])):
    words = [
        "".join(generator.choices("abcdefgh", k=generator.randint(2, 7)))
        for _ in range(500)
    ]
    text = json.dumps([{"word": word, "size": len(word)} for word in words], indent=1)
    counts = collections.Counter(re.findall(r"[a-h]{3}", text))
    sorted(json.loads(text), key=lambda item: (counts[item["word"]], item["word"]))
