/* The CUDA kernels. op.c embeds this text after parameters.h, and NVRTC compiles it on first use.
 */

extern "C" __global__ void forward(parameters p)
{
    int64_t i = (int64_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < p.count)
        p.result[i] = p.x[i] * tanhf(p.alpha * p.x[i]);
}

extern "C" __global__ void backward(parameters p)
{
    int64_t i = (int64_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < p.count) {
        float u = p.alpha * p.x[i], t = tanhf(u);
        p.result[i] = p.grad[i] * (t + u * (1 - t * t));
    }
}
