"""A retape plug-in with one of each part. Importing it registers them."""

from retape.plugins import add_expectation, add_fault, add_finding, add_provider
from retape_teashop.expectation import max_words
from retape_teashop.fault import Teapot
from retape_teashop.finding import AskedTeapotAgain
from retape_teashop.provider import Teashop

add_fault(Teapot)
add_provider(Teashop)
add_finding(AskedTeapotAgain)
add_expectation(max_words)
