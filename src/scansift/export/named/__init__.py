"""The best scan of each class and visit, under names that the user chooses."""
