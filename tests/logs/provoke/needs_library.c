// Built as a library, and as a program that needs the library.
int main(void) { return 0; }
