"""Writes a MaxMind-format database that assigns countries to loopback networks."""

from mmdb_writer import MMDBWriter
from netaddr import IPSet


def write_geoip_database(path, countries_by_network):
    writer = MMDBWriter(ip_version=4, database_type="Test-Country")
    for network, country in countries_by_network.items():
        writer.insert_network(IPSet([network]), {"country": {"iso_code": country}})
    writer.to_db_file(str(path))
    return path
