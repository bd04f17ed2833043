"""Infusion, its buffer of running chains, and the losses."""
