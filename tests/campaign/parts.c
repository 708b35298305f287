/* The parts of a campaign that need no program: statistics, text, and the drawing of faults. */
#include "support/test.h"

#include <stdlib.h>
#include <string.h>

#include "base/chart.h"
#include "base/proportion.h"
#include "base/quantity.h"
#include "base/shell_word.h"
#include "campaign/draw.h"
#include "campaign/outcome.h"

static void wilson_bounds_are_where_the_score_test_rejects(void **state)
{
    (void)state;
    for (unsigned trials = 1; trials < 2000; trials = 3 * trials + 1) {
        for (unsigned hits = 0; hits <= trials; hits++) {
            const struct proportion part = proportion_of(hits, trials);
            const double bounds[] = {part.low, part.high};
            assert_true(0 <= part.low && part.low <= part.share && part.share <= part.high);
            for (int i = 0; i < 2; i++)
                assert_true(fabs(fabs(part.share - bounds[i]) -
                                 1.959964 * sqrt(bounds[i] * (1 - bounds[i]) / trials)) < 1e-6);
        }
    }
}

static void durations_read_and_print(void **state)
{
    (void)state;
    static const char *const spellings[] = {"90", "90s", " 90 S \r\n", "1.5min", "90000ms", "9e1"};
    struct error error;
    uint64_t nanoseconds;
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        assert_true(quantity_duration(spellings[i], &nanoseconds, &error));
        assert_int_equal(nanoseconds, 90000000000);
    }
    static const char *const mistakes[] = {"", "-1s", "nan", "inf", "1,5s", "3 sheep"};
    for (size_t i = 0; i < COUNT_OF(mistakes); i++)
        assert_false(quantity_duration(mistakes[i], &nanoseconds, &error));
    assert_string_equal(quantity_format_duration(0.31).text, "0.3 s");
    assert_string_equal(quantity_format_duration(59.7).text, "1 min 0 s");
    assert_string_equal(quantity_format_duration(7800).text, "2 h 10 min");
}

static void bash_reads_back_any_word(void **state)
{
    (void)state;
    static const char alphabet[] = "a1 '\"\\$`!*~#;=-\n\xff\x01";
    unsigned short seed[3] = {1, 2, 3};
    char expected[2048] = "";
    char command[8192] = "";
    FILE *script = fmemopen(command, sizeof command, "w");
    fputs("printf '[%s]'", script);
    for (size_t i = 0, used = 0; i < 200; i++) {
        char word[6] = "";
        for (size_t j = 0; j < i % sizeof word; j++)
            word[j] = alphabet[(size_t)nrand48(seed) % strlen(alphabet)];
        fputc(' ', script);
        shell_word_print(word, script);
        used += (size_t)snprintf(expected + used, sizeof expected - used, "[%s]", word);
    }
    fclose(script);
    assert_string_equal(run_expecting(0, "%s", command).out, expected);
}

static void a_chart_holds_only_what_xml_allows(void **state)
{
    (void)state;
    const struct chart_bar bar = {"</text>\x1b\xff\xef\xbf\xbf\xc3\xa9", "", .value = 0.3};
    struct error error;
    assert_true(chart_save_bars(&(struct bar_chart){"", "", "", " W", &bar, 1}, "c.svg", &error));
    const char *chart = run("cat c.svg").out;
    assert_contains(chart, ">&#60;/text&#62;???\xc3\xa9</text>");
    assert_contains(chart, ">0.3 W<");
}

static void a_right_result_after_a_reported_repair_is_repaired(void **state)
{
    (void)state;
    static const char *const sections[] = {"\"gemm\": {\"repaired\": 1}",
                                           "\"checkpoint\": {\"rollbacks\": 2}"};
    const struct compared none = {0};
    const struct observation golden = {0};
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        struct observation seen = {0};
        run_expecting(0, "echo '{\"version\": 1, \"injected\": 1, %s}' >report", sections[i]);
        trial_read_report("report", &seen);
        assert_int_equal(outcome_of(&golden, &seen, &none), OUTCOME_REPAIRED);
        digest_add(&seen.output, "x", 1);
        assert_int_equal(outcome_of(&golden, &seen, &none), OUTCOME_SILENTLY_WRONG);
    }
}

static struct fault_space space;

/* A program with 1,000 values of 32 bits in every unit that the faults allow. */
static void open_space(const char *specs, bool real_card)
{
    struct error error;
    free(space.text);
    space = (struct fault_space){.sms = {{0xf0}}};
    assert_true(fault_space_parse(&space, specs, real_card, &error));
    for (struct open_fault *fault = space.faults; fault < space.faults + space.count; fault++)
        for (enum fault_unit unit = 0; unit < UNIT_COUNT; unit++)
            for (unsigned band = 0; band < BAND_COUNT - 1; band++)
                if (census_is_needed(fault, unit, band))
                    fault->targets[unit][band] = (struct target){true, 1000};
}

static struct fault drawn(unsigned run, unsigned which)
{
    char text[512] = "";
    FILE *stream = fmemopen(text, sizeof text, "w");
    fault_space_draw(&space, run, 0, stream);
    fclose(stream);
    struct fault_list list;
    struct error error;
    assert_true(faults_parse(&list, text, &error));
    assert_int_equal(list.count, space.count);
    return list.faults[which];
}

static void only_what_is_left_open_is_drawn(void **state)
{
    (void)state;
    open_space(" UNIT = load , \r\n; sm=any, lane=3, bit=20, seed=9, stuck=1", false);
    uint64_t sms = 0, lanes = 0, bits = 0;
    for (unsigned run = 0; run < 1000; run++) {
        const struct fault open = drawn(run, 0);
        assert_int_equal(open.unit, UNIT_LOAD);
        assert_int_equal(smset_count(&open.sms) * (unsigned)__builtin_popcount(open.lanes), 1);
        sms |= open.sms.words[0];
        lanes |= open.lanes;
        bits |= open.mask;
        const struct fault given = drawn(run, 1);
        assert_true(fault_is_on_every_sm(&given) && given.lanes == 8 && given.mask == 1 << 20 &&
                    given.seed == 9 && given.damage == DAMAGE_STUCK_AT_1);
    }
    assert_true(sms == 0xf0 && lanes == UINT32_MAX && bits == UINT32_MAX);
}

static void a_real_card_gets_no_fault_in_addresses_or_branches(void **state)
{
    (void)state;
    for (int real_card = 0; real_card < 2; real_card++) {
        open_space(NULL, real_card);
        unsigned units = 0;
        for (unsigned run = 0; run < 500; run++) {
            const struct fault fault = drawn(run, 0);
            assert_true(fault.count == 1 && fault.rate == 0.001);
            units |= 1U << fault.unit;
        }
        const unsigned missing = real_card ? 1U << UNIT_ADDRESS | 1U << UNIT_BRANCH : 0;
        assert_int_equal(units, (1U << UNIT_COUNT) - 1 - missing);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(wilson_bounds_are_where_the_score_test_rejects),
        cmocka_unit_test(durations_read_and_print),
        SCRATCH_TEST(bash_reads_back_any_word),
        SCRATCH_TEST(a_chart_holds_only_what_xml_allows),
        SCRATCH_TEST(a_right_result_after_a_reported_repair_is_repaired),
        cmocka_unit_test(only_what_is_left_open_is_drawn),
        cmocka_unit_test(a_real_card_gets_no_fault_in_addresses_or_branches),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
