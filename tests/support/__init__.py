import re
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]

US, EU, AP = REGIONS = ("us-east-1", "eu-west-1", "ap-northeast-1")


def examples(page, language="python"):
    return re.findall(rf"```{language}\n(.*?)```", (CHECKOUT / page).read_text(), re.S)
