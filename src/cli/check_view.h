/* How `cushion check` shows its report. */
#pragma once

#include "check/node.h"

void check_print_text(const struct node_report *report);

/* One line for the node, with what matters most at the front: health checkers cut it short. */
void check_print_brief(const struct node_report *report);

void check_print_json(const struct node_report *report);

/* Prometheus's text format. The file is replaced whole, as node_exporter's collector needs. */
bool check_save_metrics(const struct node_report *report, const char *path, struct error *error);

/* The command that starts with the round in which this showed. The caller frees it. */
char *check_repeat_command(const struct node_report *report, const struct finding *finding,
                           const struct diagnosis *diagnosis);

/* Why the card's fault is no SM's, in words. */
const char *check_card_fault_text(enum card_fault fault);
