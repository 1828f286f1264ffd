"""The page's HTML after its scripts have run, from Selenium. The arguments start chromedriver."""

import sys

from protocol import Launch, serve
from selenium import webdriver


class Selenium:
    def __init__(self, launch: Launch) -> None:
        options = webdriver.ChromeOptions()
        options.binary_location = launch.executable
        options.unhandled_prompt_behavior = "dismiss"
        for flag in ["--headless=new", *launch.flags]:
            options.add_argument(flag)
        service = webdriver.ChromeService(sys.argv[1], service_args=sys.argv[2:])
        self.driver = webdriver.Chrome(options=options, service=service)

    def navigate(self, url: str) -> None:
        self.driver.get(url)

    def evaluate(self, expression: str) -> str:
        return str(self.driver.execute_script(f"return ({expression})"))

    def render(self) -> str:
        return str(self.driver.page_source)


serve(Selenium)
