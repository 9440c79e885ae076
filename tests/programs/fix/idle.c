// All the work is in its library.
int main(void) { return 0; }
