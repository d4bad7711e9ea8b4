/* Each fixture's check() returns 0, or the number of the step that went wrong. */
int check(void);

int main(void)
{
    return check();
}
