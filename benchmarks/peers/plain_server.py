"""Plain grpcio servers that speak Nearkin's own messages.

    plain_server MODEL ADDRESS STYLE PROCESSES [MOVIELENS_FOLDER]

STYLE is a number of threads, or `asyncio`, which runs on uvloop.
"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import uvloop

sys.path.append(str(Path(__file__).parents[2] / "client"))


def empty():
    return lambda request, context: b""


def sklearn():
    from sklearn.datasets import load_iris
    from sklearn.neighbors import KNeighborsClassifier

    from nearkin.v1.classifier_pb2 import ClassifyRequest, ClassifyResponse

    iris = load_iris()
    model = KNeighborsClassifier(3).fit(iris.data, iris.target)

    def classify(request, context):
        (label,) = model.predict([list(ClassifyRequest.FromString(request).values)])
        return ClassifyResponse(label=iris.target_names[label]).SerializeToString()

    return classify


def two_stage(folder):
    from benchmarks.peers.two_stage import TwoStage
    from nearkin.v1.recommender_pb2 import RecommendRequest, RecommendResponse

    model = TwoStage.cached(folder)

    def recommend(request, context):
        reply = RecommendResponse()
        for item_id, title, score in model.top(RecommendRequest.FromString(request).user_id):
            reply.items.add(id=item_id, title=title, score=score)
        return reply.SerializeToString()

    return recommend


class AnyMethod(grpc.GenericRpcHandler):
    def __init__(self, behavior):
        self._handler = grpc.unary_unary_rpc_method_handler(behavior)

    def service(self, details):
        return self._handler


async def serve_on_loop(behavior, address):
    async def on_loop(request, context):
        return behavior(request, context)

    server = grpc.aio.server(handlers=[AnyMethod(on_loop)])
    server.add_insecure_port(address)
    await server.start()
    await server.wait_for_termination()


if __name__ == "__main__":
    name, address, style, processes, *arguments = sys.argv[1:]
    behavior = {"empty": empty, "sklearn": sklearn, "two_stage": two_stage}[name](*arguments)
    for _ in range(int(processes) - 1):  # they share the port
        if not os.fork():
            break
    if style == "asyncio":
        uvloop.run(serve_on_loop(behavior, address))
    else:
        server = grpc.server(ThreadPoolExecutor(int(style)), [AnyMethod(behavior)])
        server.add_insecure_port(address)
        server.start()
        server.wait_for_termination()
