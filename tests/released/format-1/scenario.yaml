{id: shop, input: '', cassette: cassette.yaml, expected_answer_contains: Answer}
