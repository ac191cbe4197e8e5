// The last error, and the words that programs print for each error that this runtime gives.

namespace {

struct ErrorWords {
    cudaError_t code;
    const char *name, *text;
};

ErrorWords words_for(cudaError_t code) {
#define WORDS(code, text) {code, #code, text}
    static const ErrorWords all[] = {
        WORDS(cudaSuccess, "no error"),
        WORDS(cudaErrorInvalidValue, "invalid argument"),
        WORDS(cudaErrorMemoryAllocation, "out of memory"),
        WORDS(cudaErrorInvalidConfiguration, "invalid configuration argument"),
        WORDS(cudaErrorInvalidPitchValue, "invalid pitch argument"),
        WORDS(cudaErrorInvalidSymbol, "invalid device symbol"),
        WORDS(cudaErrorInvalidMemcpyDirection, "invalid copy direction for memcpy"),
        WORDS(cudaErrorMissingConfiguration, "__global__ function call is not configured"),
        WORDS(cudaErrorInvalidDeviceFunction, "invalid device function"),
        WORDS(cudaErrorNoDevice, "no CUDA-capable device is detected"),
        WORDS(cudaErrorInvalidDevice, "invalid device ordinal"),
        WORDS(cudaErrorInvalidResourceHandle, "invalid resource handle"),
        WORDS(cudaErrorIllegalState, "the operation cannot be performed in the present state"),
        WORDS(cudaErrorNotReady, "device not ready"),
        WORDS(cudaErrorIllegalAddress, "an illegal memory access was encountered"),
        WORDS(cudaErrorLaunchTimeout, "the launch timed out and was terminated"),
        WORDS(cudaErrorAssert, "device-side assert triggered"),
        WORDS(cudaErrorHostMemoryAlreadyRegistered, "part or all of the requested memory range is already mapped"),
        WORDS(cudaErrorHostMemoryNotRegistered, "pointer does not correspond to a registered memory region"),
        WORDS(cudaErrorMisalignedAddress, "misaligned address"),
        WORDS(cudaErrorLaunchFailure, "unspecified launch failure"),
        WORDS(cudaErrorCooperativeLaunchTooLarge, "too many blocks in cooperative launch"),
        WORDS(cudaErrorNotSupported, "operation not supported"),
        WORDS(cudaErrorStreamCaptureUnsupported, "operation not permitted when stream is capturing"),
        WORDS(cudaErrorStreamCaptureInvalidated, "operation failed due to a previous error during capture"),
        WORDS(cudaErrorInvalidClusterSize, "a kernel launch error has occurred due to cluster misconfiguration"),
        WORDS(cudaErrorUnknown, "unknown error"),
    };
    for (ErrorWords words : all) {
        if (words.code == code) return words;
    }
    return {code, "unrecognized error code", "unrecognized error code"};
}

}  // namespace

const char *cudaGetErrorName(cudaError_t code) { return words_for(code).name; }
const char *cudaGetErrorString(cudaError_t code) { return words_for(code).text; }

cudaError_t cudaPeekAtLastError() { return last_error; }

cudaError_t cudaGetLastError() {
    cudaError_t status = last_error;
    last_error = cudaSuccess;
    return status;
}
