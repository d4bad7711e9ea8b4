unsigned long compute(unsigned long threads);

int main(void) { return compute(3) != 1124; }
