uint8 UNKNOWN=0
uint8 RED=1
uint8 AMBER=2
uint8 GREEN=3

string signal
uint8 state
