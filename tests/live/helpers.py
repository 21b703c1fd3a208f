def ratings_of(client):
    """Every user's ratings by item."""
    return {user: {r.id: r.rating for r in client.history(user)} for user in client.users()}


def files_with(folder, text):
    files = (file for file in folder.rglob("*") if file.is_file())
    return [str(file.relative_to(folder)) for file in files if text.encode() in file.read_bytes()]
