"""Training with the options as keywords. Each gives the new version."""

from nearkin.classifier.options import ClassifierOptions
from nearkin.options import from_keywords
from nearkin.recommender.options import RecommenderOptions
from nearkin_classifier import training as classifier
from nearkin_classifier.data.dataset import load
from nearkin_recommender.training import train as recommender


def train_classifier(data, out, **options):
    return classifier.train(data, out, from_keywords(ClassifierOptions, options))


def train_recommender(data, out, **options):
    return recommender.train(data, out, from_keywords(RecommenderOptions, options))


def read(data, **options):
    """The classifier's data set."""
    return load(data, ClassifierOptions(**options))
