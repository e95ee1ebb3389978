"""What kind of target there is, one file each."""
