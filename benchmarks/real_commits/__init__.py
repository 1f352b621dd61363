"""How planexec judges real commits, with and without their fix, in projects installed as contributors have them."""
