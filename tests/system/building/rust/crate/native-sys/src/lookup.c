static const unsigned char order[] = {3, 1, 0, 2};

unsigned long lookup(const unsigned long *table, unsigned long index) { return index < 4 ? table[order[index]] : 0; }
