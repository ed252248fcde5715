"""`AsyncPactive`: the library for asyncio. It makes the blocking calls on threads."""
