"""Recorded optical modules."""


def qsfp_receiving(public_data, dbm):
    """The EEPROM of a real module, changed so that its third lane receives that much."""
    image = (public_data / "optics/FTL410QE3C.bin").read_bytes()
    return image[:38] + round(10 ** (dbm / 10) * 1e4).to_bytes(2, "big") + image[40:]
