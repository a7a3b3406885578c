"""`AsyncClient`, and `segment_many` on both clients."""

import asyncio
import inspect

import numpy as np
import pytest
from cameras import free_port
from helpers import seascape

from seamask import AsyncClient, BadImageError, Client, ModelNotFoundError, ServerUnavailableError


def blank(width):
    return np.zeros((8, width, 3), np.uint8)


def with_client(url, use):
    async def run():
        async with AsyncClient(url, 60) as client:
            return await use(client)

    return asyncio.run(run())


@pytest.fixture(params=["blocking", "asyncio"])
def each_answer(request, server, client):
    """Calls a function with each answer of `segment_many`."""

    def run(sources, take, **options):
        async def use(other):
            async for found in other.segment_many(sources, "ships", **options):
                take(found)

        if request.param == "asyncio":
            with_client(server.url, use)
        else:
            for found in client.segment_many(sources, "ships", **options):
                take(found)

    return run


def test_both_clients_have_the_same_calls():
    names = [name for name in vars(Client) if not name.startswith("_")]
    assert len(names) == 6
    for name in [*names, "__init__"]:
        blocking, other = (inspect.signature(getattr(each, name)).parameters for each in (Client, AsyncClient))
        assert [(each.name, each.default) for each in blocking.values()] == [
            (each.name, each.default) for each in other.values()
        ]


def test_they_give_the_same_answers(server, client):
    async def use(other):
        await other.wait_until_ready()
        return await asyncio.gather(other.segment(seascape(), "ships"), other.info("ships"), other.models())

    found, info, models = with_client(server.url, use)
    assert found.to_coco() == client.segment(seascape(), "ships").to_coco() != []
    assert (info, models) == (client.info("ships"), client.models())


def test_they_raise_the_same_errors(server):
    with pytest.raises(BadImageError):
        with_client(server.url, lambda other: other.segment(b"<html>", "ships"))
    with pytest.raises(ModelNotFoundError, match="algae, ship_types, ships"):
        with_client(server.url, lambda other: other.segment(seascape(), "boats"))
    with pytest.raises(ServerUnavailableError):
        with_client(f"127.0.0.1:{free_port()}", lambda other: other.models())


def test_many_come_in_order_with_few_in_flight(each_answer):
    widths, taken, seen = [3000 - 100 * index if index % 2 else 9 + index for index in range(16)], [], []

    def sources():
        for width in widths:
            taken.append(width)
            assert len(taken) - len(seen) <= 3
            yield blank(width)

    each_answer(sources(), lambda found: seen.append(found.image_size[1]), in_flight=3)
    assert seen == widths


def test_an_error_is_raised_in_its_turn(each_answer):
    seen = []
    with pytest.raises(BadImageError):
        each_answer([blank(8), blank(9), b"", blank(10)], seen.append)
    assert len(seen) == 2
