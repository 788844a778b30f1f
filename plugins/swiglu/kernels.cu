/* SwiGLU's CUDA kernels, over `real`. A thread loads for all its steps before it computes. */

template <int INPUTS> __device__ __forceinline__ void run(const swiglu_parameters &p)
{
    const int64_t first = (int64_t)blockIdx.x * SWIGLU_BLOCK * SWIGLU_STEPS + threadIdx.x;
    real in[SWIGLU_STEPS][SWIGLU_INPUTS] = {};
    for (int step = 0; step < SWIGLU_STEPS; step++) {
        int64_t rest = first + step * SWIGLU_BLOCK, offsets[INPUTS] = {};
        if (rest >= p.count)
            break;
#pragma unroll 1
        for (int axis = 0; axis < p.rank; axis++) {
            int64_t outer = axis + 1 < p.rank ? rest / p.axes[axis].size : 0;
            for (int i = 0; i < INPUTS; i++)
                offsets[i] += (rest - outer * p.axes[axis].size) * p.axes[axis].strides[i];
            rest = outer;
        }
        for (int i = 0; i < INPUTS; i++)
            in[step][i] = ((const real *)p.inputs[i])[offsets[i]];
    }
    for (int step = 0; step < SWIGLU_STEPS; step++) {
        const int64_t at = first + step * SWIGLU_BLOCK;
        if (at >= p.count)
            break;
        const real gate = in[step][0], up = in[step][1], grad = in[step][2];
        const real open = 1 / (exp(-gate) + 1);
        if (INPUTS == 2) {
            ((real *)p.outputs[0])[at] = gate * open * up;
        } else {
            ((real *)p.outputs[0])[at] = grad * up * (open * (gate * (1 - open) + 1));
            ((real *)p.outputs[1])[at] = grad * (gate * open);
        }
    }
}

extern "C" __global__ void swiglu_forward(const __grid_constant__ swiglu_parameters p)
{
    run<2>(p);
}

extern "C" __global__ void swiglu_backward(const __grid_constant__ swiglu_parameters p)
{
    run<3>(p);
}
