import re
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
PAGES = sorted(
    str(page.relative_to(CHECKOUT))
    for pattern in ("*.md", "docs/*.md", "examples/**/*.md")
    for page in CHECKOUT.glob(pattern)
)

US, EU, AP = REGIONS = ("us-east-1", "eu-west-1", "ap-northeast-1")


def examples(page, language="python"):
    return re.findall(rf"```{language}\n(.*?)```", (CHECKOUT / page).read_text(), re.S)
