from milp_mech.core.shortening import shortest


def test_each_number_gets_the_fewest_digits_on_either_side():
    def accepts(terms):
        return 0.65384 < terms["rate"] < 0.66001 and terms["floor"] == terms["cap"] >= 0.1234

    terms = {"rate": 0.653846153, "floor": 0.12341111, "cap": 0.12341111, "idle": [0.777]}
    assert shortest(terms, accepts, 100) == {"rate": 0.66, "floor": 0.2, "cap": 0.2, "idle": [0]}
    assert shortest(terms, accepts, 0) == terms
