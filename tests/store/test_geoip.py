"""Country lookups, with a missing, corrupt and replaced database."""

from store.geoip import CountryLookup
from tests.support.geoip_database import write_geoip_database


def test_lookup_survives_bad_file_and_follows_updates(tmp_path, caplog):
    path = tmp_path / "countries.mmdb"
    lookup = CountryLookup(path)
    assert lookup.find_country("127.0.1.1") is lookup.find_country("127.0.1.2") is None
    path.write_text("not a database")
    assert lookup.find_country("127.0.1.1") is None
    assert caplog.text.count("SWITCHBOOK_GEOIP_DATABASE cannot be read") == 2

    write_geoip_database(path, {"127.0.1.0/24": "BR"})

    addresses = ("127.0.1.1", "127.0.1.1:5060", "::ffff:127.0.1.1", "127.0.0.1", "[::1]:5060", "x")
    assert [*map(lookup.find_country, addresses)] == ["BR"] * 3 + [None] * 3
