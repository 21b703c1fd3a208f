"""`serve` and `up` take the options that a file needs."""

import pytest

from nearkin import Classifier, InvalidInput
from nearkin.cli.up import Training
from nearkin.recommender.options import FitOptions
from nearkin_common.registry.own import folder_for
from nearkin_recommender.release import trainer
from tests.servers import serve


def test_serve_takes_the_option_that_it_advises(save):
    file = save("a;b;size\n" + "x;p;1,5\ny;p;2,5\nx;q;3,5\ny;q;4,5\n" * 3)
    flags = Training(label="b", ignore=["a"], k=1, decimal=",").flags("classifier", str(file))
    with serve("classifier", file, *flags) as server, Classifier(server.address) as client:
        assert client.classify({"size": 4.4}).label == "q"


def test_options_retrain_when_they_change_and_are_remembered(save):
    file = str(save("who,what,a,b\nu,A,4,1\nu,B,5,2\nv,A,3,5\n"))
    with pytest.raises(InvalidInput, match="--value-column"):
        folder_for(trainer, file, FitOptions())
    a, b = (FitOptions(value_column=name, method="cosine") for name in "ab")
    served = [folder_for(trainer, file, each).current_name() for each in (a, a, FitOptions(), b)]
    assert served == ["v1", "v1", "v1", "v2"]
    with pytest.raises(InvalidInput, match="trained already"):
        folder_for(trainer, str(folder_for(trainer, file).path), a)


def test_up_gives_each_service_its_own_options():
    training = Training(label="kind", unrated="-1", event=["view=0.1"], header=False)
    assert training.flags("classifier", "iris") == ["--label", "kind"]
    assert training.flags("recommender", "ratings.csv") == [
        *("--unrated", "-1", "--event", "view=0.1", "--no-header")
    ]
