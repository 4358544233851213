from scopescore.readers.damage import reporting_damage

__all__ = ["reporting_damage"]
