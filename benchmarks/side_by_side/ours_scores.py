"""facecov's side for score files: apart, so that a new process imports no more than a user's would."""

import facecov


def score_file(file, fars):
    def work():
        results = facecov.evaluate(facecov.protocols.scores(file), fars=fars)
        return results.systems[results.primary].overall.eer

    return work
