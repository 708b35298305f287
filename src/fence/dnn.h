/* cuDNN picks clusters of up to 8 blocks whatever SMs are left. Around a fence those leave many SMs
 * idle, or do not fit at all. So its plans are made with the same engine, in clusters of 2. */
#pragma once

#include "driver/libraries.h"

/* Raises the workspace size of `config` to cover the configuration that will stand in for it. */
void dnn_fit_workspace(int major, cudnn_descriptor config, int64_t *size);

/* The engine configuration to give `plan` in place of `config`. */
cudnn_descriptor dnn_fit_config(int major, cudnn_descriptor plan, cudnn_descriptor config);

/* Before and after a descriptor is destroyed: frees what was made for it, if it is such a plan. */
struct dnn_config *dnn_detach(cudnn_descriptor descriptor);
void dnn_release(struct dnn_config *config);
