"""The overview recounts devices only after a change that can affect the site list."""

from functools import partial

from domain.model.kinds import Device
from tests.support.store_harness import HOST_ACTOR, OffsetClock


def test_site_cache_survives_device_edit_but_not_device_creation_or_group_rename(
    harness, monkeypatch
):
    now = harness.container.store.clock()
    monkeypatch.setattr(OffsetClock, "__call__", lambda _: now)
    get_site_statuses = partial(harness.container.overview.get_site_statuses, HOST_ACTOR)
    cached_sites = get_site_statuses()

    harness.update_entity(harness.gate, location="Tower A")
    assert get_site_statuses() is cached_sites

    harness.create_entity(Device, name="Lift", number="1002", group=harness.north.id)
    assert (
        sum(site.devices for site in get_site_statuses())
        == sum(site.devices for site in cached_sites) + 1
    )
    harness.update_entity(harness.north, name="Uptown")
    assert "Uptown" in [site.name for site in get_site_statuses()]
