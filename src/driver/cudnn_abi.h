/* The little that Cushion needs of cuDNN 9's cudnn_graph.h, so that building needs no cuDNN. */
#pragma once

#include <stdint.h>

typedef void *cudnn_descriptor;

enum {
    CUDNN_SUCCESS = 0,

    CUDNN_DESCRIPTOR_ENGINE = 2,
    CUDNN_DESCRIPTOR_ENGINE_CONFIG = 3,
    CUDNN_DESCRIPTOR_KNOB_CHOICE = 7,

    CUDNN_CONFIG_ENGINE = 300,
    CUDNN_CONFIG_KNOB_CHOICES = 302,
    CUDNN_CONFIG_WORKSPACE_SIZE = 303,
    CUDNN_PLAN_ENGINE_CONFIG = 401,
    CUDNN_CHOICE_KNOB = 600,
    CUDNN_CHOICE_VALUE = 601,

    CUDNN_AS_INT64 = 3,
    CUDNN_AS_KNOB = 9,
    CUDNN_AS_DESCRIPTOR = 15,

    CUDNN_KNOB_CLUSTER_M = 27,
    CUDNN_KNOB_CLUSTER_N = 28,
};

int cudnnBackendCreateDescriptor(int type, cudnn_descriptor *descriptor);
int cudnnBackendDestroyDescriptor(cudnn_descriptor descriptor);
int cudnnBackendFinalize(cudnn_descriptor descriptor);
int cudnnBackendSetAttribute(cudnn_descriptor descriptor, int attribute, int type, int64_t count,
                             const void *values);
int cudnnBackendGetAttribute(cudnn_descriptor descriptor, int attribute, int type, int64_t room,
                             int64_t *count, void *values);
