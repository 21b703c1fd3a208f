import asyncio
import json

import pytest

from nearkin import AsyncRecommender, PermissionDenied, Recommender
from tests.interfaces.conftest import client_of, gateway_for
from tests.servers import free_address, nearkin, serve

TOKENS = {"NEARKIN_TOKEN": "full-secret", "NEARKIN_PUBLIC_TOKEN": "public-secret"}


def test_the_command_line_the_gateway_and_another_replica_agree(train, tmp_path):
    (file := tmp_path / "stock.csv").write_text(
        "sku;Title;Stock;brand;added\nPOT;Tea pot;3;42;2026-01-05\nP1;Old lamp;;7;2020-01-01\n"
    )
    with (
        serve("recommender", train.folder, env=TOKENS) as one,
        serve("recommender", train.folder, env=TOKENS) as other,
        gateway_for(free_address(), other.address) as gateway,
        client_of(gateway) as http,
    ):
        env = {"NEARKIN_RECOMMENDER": one.address, "NEARKIN_TOKEN": "full-secret"}
        receipt = json.loads(nearkin("items", "put", "--file", file, "--json", env=env).stdout)
        assert receipt["item_count"] == 1
        where = ["--where", "brand=42|7", "--where", "added >= 2025-06-01", "--where", "stock>0"]
        picks = json.loads(nearkin("recommend", "u0", *where, "--json", env=env).stdout)
        assert [item["title"] for item in picks["items"]] == ["Tea pot"]
        refused = nearkin("similar", "P0", "--where", "price<cheap", env=env, status=1)
        assert "'price' holds numbers" in refused.stderr
        got = nearkin("items", "get", "P1", "nothing", env=env, status=1)
        assert ("Old lamp" in got.stdout, "stock" in got.stdout) == (True, False)

        def post(path, revision, **body):
            headers = {"authorization": "Bearer full-secret", "nearkin-revision": str(revision)}
            reply = http.post(f"/v1/recommender/{path}", json=body, headers=headers)
            return reply.raise_for_status().json()

        (pot,) = post("get-items", receipt["revision"], item_ids=["POT"])["items"]
        assert {"name": "added", "time": "2026-01-05T00:00:00Z"} in pot["attributes"]
        cheap = [{"id": "POT", "attributes": [{"name": "price", "number": 0.5}]}]
        revision = post("put-items", 0, items=cheap)["revision"]
        where = [{"attribute": "price", "lt": {"number": 1}}]
        found = post("list-similar-items", revision, item_id="P0", where=where)["items"]
        assert [item["id"] for item in found] == ["POT"]

        async def delete_and_get():
            both = f"{one.address},{other.address}"
            async with AsyncRecommender(both, token="full-secret") as shop:
                await shop.delete_items("POT")
                return [await shop.get_items("POT") for _ in range(4)]

        assert asyncio.run(delete_and_get()) == [[]] * 4

        with Recommender(one.address, token="public-secret") as page:
            assert page.info().attributes == {}
            with pytest.raises(PermissionDenied):
                page.get_items("P0")
            with pytest.raises(PermissionDenied):
                page.recommend(where={"price": {"lt": 5}})
