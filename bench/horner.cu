// Call-heavy: a polynomial over complex numbers, through templates and operators that stay calls.
template <typename T> struct Complex {
  T re, im;
  __device__ Complex(T re, T im) : re(re), im(im) {}
  __device__ Complex operator+(const Complex &other) const { return {re + other.re, im + other.im}; }
  __device__ Complex operator*(const Complex &other) const {
    return {re * other.re - im * other.im, re * other.im + im * other.re};
  }
};

template <int Degree, typename T> __device__ T horner(const T &x, const T &one) {
  if constexpr (Degree == 0) return one;
  else return horner<Degree - 1>(x, one) * x + one;
}

__global__ void evaluate(const float *in, float *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  Complex<float> sum = horner<17>(Complex<float>(0, in[i]), Complex<float>(1, 0));
  out[i] = sum.re + sum.im;
}
