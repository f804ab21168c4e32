from store.conftest import postgres, store, url  # noqa: F401
