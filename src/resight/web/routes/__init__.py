"""The routes of the API, a module for each subject. None takes a path: files are found by item id."""
