"""``cedar_engine.DataLoader``: torch's loader, which hands the engine what it can do faster."""
