#include <ATen/core/Tensor.h>
#include <ATen/ops/empty_like.h>
#include <torch/library.h>

void launch_softmax(const float *scores, float *shares, int rows, int width);

TORCH_LIBRARY(example, library)
{
    library.def("softmax", [](const at::Tensor &scores) {
        at::Tensor shares = at::empty_like(scores);
        launch_softmax(scores.data_ptr<float>(), shares.data_ptr<float>(), scores.size(0), scores.size(1));
        return shares;
    });
}
