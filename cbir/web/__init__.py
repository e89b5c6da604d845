"""The local gallery: a JSON API over `Library`, and pages that use it."""
