import witness


def work(number):
    assert witness.ANSWER == 42, witness.ANSWER
    return witness.ANSWER + number
