"""The class models that files of format 1 hold. They judge as they did, and are made no more."""
