correctness: The answer is right, given the request and the tool results.
completeness: It deals with every part of the request, or says plainly which part it could not.
clarity: It is direct, and easy for the user to act on.
