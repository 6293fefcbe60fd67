/* The program: it alone owns the process, so its signals, its exit status and MPI's start and end. */
#include "jobs/commands.h"
#include "jobs/info.h"
#include "mpi/launch.h"
#include "src/command_line.h"
#include "src/console.h"

#include <signal.h>
#include <stdlib.h>

static const int exit_statuses[] = {
    [SHEAF_OK] = 0,        [SHEAF_FAILED] = 1,     [SHEAF_LOST] = 1,
    [SHEAF_BAD_INPUT] = 2, [SHEAF_INCOMPLETE] = 3, [SHEAF_STOPPED] = 75,
};

static atomic_int stopping;

static void request_stop(int number)
{
    (void)number;
    stopping = 1;
}

static void catch_signals(void)
{
    struct sigaction action = {.sa_handler = request_stop, .sa_flags = SA_RESTART};
    sigaction(SIGUSR1, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    action.sa_flags |= SA_RESETHAND; /* a second Ctrl-C ends it at once */
    sigaction(SIGINT, &action, NULL);
    signal(SIGXFSZ, SIG_IGN); /* so that a limit on file size is an error with a message */
}

static bool asks_for_help(int argc, char **argv)
{
    for (int index = 1; index < argc && strcmp(argv[index], "--") != 0; index++)
        if (strcmp(argv[index], "--help") == 0 || strcmp(argv[index], "-h") == 0)
            return true;
    return argc > 1 && strcmp(argv[1], "help") == 0;
}

/* Answers what needs no MPI and cannot fail. */
static bool answer_at_once(int argc, char **argv)
{
    const bool version = argc == 2 && strcmp(argv[1], "--version") == 0;
    const bool reference = argc == 2 && strcmp(argv[1], "--reference") == 0;
    const sheaf_command *command = NULL;
    if (!version && !reference && !asks_for_help(argc, argv))
        return false;
    const bool named = argc > 2 && (sheaf_command_find(argv[1], &command) == SHEAF_OK ||
                                    sheaf_command_find(argv[2], &command) == SHEAF_OK);
    if (!sheaf_launch_is_first())
        return true;
    if (version)
        puts("sheaf " SHEAF_VERSION);
    else if (reference)
        sheaf_command_reference(stdout);
    else
        sheaf_command_help(named ? command : NULL, stdout);
    return true;
}

static sheaf_status parse(int argc, char **argv, sheaf_request *request, sheaf_info_settings *info)
{
    const sheaf_command *command = NULL;
    sheaf_option_group groups[SHEAF_MAX_TABLES + 2] = {{sheaf_info_options, info}};
    if (argc < 2)
        return sheaf_fail(SHEAF_BAD_INPUT, "a command is wanted; sheaf --help lists them");
    SHEAF_CHECK(sheaf_command_find(argv[1], &command));
    request->method = command->method;
    request->inputs = argv + 2;
    if (command->method) {
        SHEAF_CHECK(SHEAF_NEW((char **)&request->state, command->method->state_size));
        sheaf_request_groups(request, groups);
    }
    SHEAF_CHECK(sheaf_flags_parse(groups, argc - 2, argv + 2, &request->input_count, &request->given));
    if (request->input_count > command->most_inputs)
        return sheaf_fail(SHEAF_BAD_INPUT, "\"%s\" is one input too many: sheaf %s %s%s",
                          request->inputs[command->most_inputs], command->name, command->operands,
                          sheaf_names_images(request->inputs[command->most_inputs]) ? "; put a pattern in quotes" : "");
    if (request->input_count < command->fewest_inputs)
        return sheaf_fail(SHEAF_BAD_INPUT, "an input is missing: sheaf %s %s", command->name, command->operands);
    return SHEAF_OK;
}

int main(int argc, char **argv)
{
    if (answer_at_once(argc, argv))
        return EXIT_SUCCESS;
    sheaf_request request = {.stopping = &stopping};
    sheaf_info_settings info = {0};
    sheaf_console console;
    sheaf_team *world = NULL;
    sheaf_outcome outcome = {SHEAF_OK};
    sheaf_outcome_keep(&outcome, parse(argc, argv, &request, &info));
    request.log = sheaf_console_log(&console, request.controls.quiet);
    if (request.method)
        catch_signals();

    /* Even bad usage starts MPI, so that one rank can report it before the launcher ends the others. */
    sheaf_outcome_keep(&outcome, sheaf_launch_begin(&world));
    if (request.method)
        catch_signals(); /* again, since MPI's start can take them over */
    sheaf_status status = world ? sheaf_team_agree(world, sheaf_outcome_raise(&outcome)) : SHEAF_LOST;
    const bool first = world && sheaf_team_rank(world) == 0;
    if (status == SHEAF_OK && request.method)
        status = sheaf_job_run(world, &request);
    else if (status == SHEAF_OK)
        status = sheaf_team_agree(
            world, first ? sheaf_info(request.input_count ? request.inputs[0] : NULL, &info, &request.log) : SHEAF_OK);

    if (status == SHEAF_LOST || (status != SHEAF_OK && first))
        sheaf_console_print(&console, status == SHEAF_STOPPED ? "" : "error: ", sheaf_message());
    if (status == SHEAF_LOST)
        sheaf_launch_abort(exit_statuses[status]);
    sheaf_launch_end(world);
    free(request.state);
    sheaf_names_release(&request.given);
    return exit_statuses[status];
}
