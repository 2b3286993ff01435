"""What a mechanism does at worst when the estimates are wrong, proved over the whole box of factors."""
