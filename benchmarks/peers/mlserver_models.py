"""The models that MLServer serves. Each returns only its labels.

mlserver_models NAME FILE [TABLE]    fits one into FILE
"""

import sys

import joblib
import numpy as np
import pandas as pd
from mlserver import MLModel
from mlserver.codecs import NumpyCodec, StringCodec
from mlserver.types import InferenceResponse


class Served(MLModel):
    async def load(self):
        self.model = joblib.load(self.settings.parameters.uri)
        return True

    async def predict(self, payload):
        output = NumpyCodec.encode_output("predict", self.labels(*payload.inputs))
        return InferenceResponse(model_name=self.name, outputs=[output])


class Adult(Served):
    def labels(self, numbers, categories):
        from catboost import FeaturesData

        numbers = NumpyCodec.decode_input(numbers).astype(np.float32)
        categories = np.array(categories.data.root, object).reshape(len(numbers), -1)
        return self.model.predict(FeaturesData(numbers, categories), thread_count=1).astype(int)


class Banking77(Served):
    def labels(self, texts):
        return self.model.predict(StringCodec.decode_input(texts))


def iris():
    from sklearn.datasets import load_iris
    from sklearn.neighbors import KNeighborsClassifier

    return KNeighborsClassifier(3).fit(*load_iris(return_X_y=True))


def adult(path):
    from catboost import CatBoostClassifier, FeaturesData, Pool

    table = pd.read_csv(path)
    labels = pd.factorize(table.pop("label"), sort=True)[0]
    numbers = table.select_dtypes("number").to_numpy(np.float32)
    categories = table.select_dtypes(exclude="number").fillna("").map(str.encode).to_numpy(object)
    model = CatBoostClassifier(silent=True, allow_writing_files=False)
    return model.fit(Pool(FeaturesData(numbers, categories), labels))


def banking77(path):
    """The most accurate of `text_classifiers`' pipelines."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline, make_union
    from sklearn.preprocessing import Normalizer
    from sklearn.svm import LinearSVC

    table = pd.read_csv(path)
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    pieces = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
    model = make_pipeline(make_union(words, pieces), Normalizer(), LinearSVC(dual=True, tol=0.01))
    model.fit(table.text, pd.factorize(table.label, sort=True)[0])
    model[-1].coef_ = np.asfortranarray(model[-1].coef_)  # or each call would copy them all
    return model


if __name__ == "__main__":
    name, file, *table = sys.argv[1:]
    joblib.dump({"iris": iris, "adult": adult, "banking77": banking77}[name](*table), file)
