/* Exits with 0 if its calls reach lazy_stub.c. */
int cuInit(unsigned flags);
int cublasCreate_v2(void **handle);

int main(void)
{
    void *handle = 0;
    return cuInit(0) != 0 || cublasCreate_v2(&handle) != 0 || handle != &handle;
}
