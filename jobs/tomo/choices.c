/* recon's choice of a method and of what is done to the frames: which options go together, and their defaults. */
#include "jobs/tomo/tomo.h"
#include "src/words.h"

static const double KEV_METRES = 1.23984198e-9; /* a photon's energy times its wavelength */

static const sheaf_option *find_option(const char *key)
{
    const sheaf_option *option = sheaf_option_find(tomo_method_options, key);
    option = option ? option : sheaf_option_find(tomo_cleaning_options, key);
    return option ? option : sheaf_option_find(tomo_recon_options, key);
}

/* An option that would be ignored is a mistake. One at its default is not: stored settings have those. */
static sheaf_status check_company(const tomo_options *options)
{
    const int method = options->method;
    const bool bounded = method != TOMO_FBP && method != TOMO_CGLS, retrieves = !isnan(options->paganin);
    const struct {
        const char *key, *company;
        bool present;
    } rules[] = {
        {"window", "--method fbp", method == TOMO_FBP},
        {"padding", "--method fbp", method == TOMO_FBP},
        {"partial-arc", "--method fbp", method == TOMO_FBP},
        {"center-sweep", "--method fbp", method == TOMO_FBP},
        {"iterations", "--method sirt, cgls, landweber or tv", method != TOMO_FBP},
        {"lower-bound", "--method sirt, landweber or tv", bounded},
        {"upper-bound", "--method sirt, landweber or tv", bounded},
        {"relaxation", "--method sirt or landweber", method == TOMO_SIRT || method == TOMO_LANDWEBER},
        {"strength", "--method tv", method == TOMO_TV},
        {"gradient", "--method tv", method == TOMO_TV},
        {"zinger-width", "--zingers", !isnan(options->zingers)},
        {"energy", "--paganin", retrieves},
        {"propagation", "--paganin", retrieves},
        {"ring-width", "--rings sorting or all",
         options->rings == SHEAF_SORT_RINGS || options->rings == SHEAF_ALL_RINGS},
        {"ring-strength", "--rings vsnr", options->rings == SHEAF_VSNR_RINGS},
        {"large-ring-width", "--rings all", options->rings == SHEAF_ALL_RINGS},
        {"ring-contrast", "--rings all", options->rings == SHEAF_ALL_RINGS},
        {"output-range", "--output-type uint16", options->output_type == TOMO_UINT16},
    };
    for (int index = 0; index < SHEAF_COUNT(rules); index++) {
        const sheaf_option *option = find_option(rules[index].key);
        if (!rules[index].present && sheaf_option_is_set(option, options))
            return sheaf_fail(SHEAF_BAD_INPUT, "--%s goes with %s", option->key, rules[index].company);
    }
    return SHEAF_OK;
}

static sheaf_status check_odd(const char *key, int64_t width)
{
    return width % 2 ? SHEAF_OK
                     : sheaf_fail(SHEAF_BAD_INPUT, "--%s is %lld; a median needs an odd width", key, (long long)width);
}

sheaf_status tomo_check_choices(tomo_options *options)
{
    static const int iterations[] = {[TOMO_SIRT] = 100, [TOMO_CGLS] = 20, [TOMO_LANDWEBER] = 200, [TOMO_TV] = 500};
    const sheaf_numbers *range = &options->output_range;
    SHEAF_CHECK(check_company(options));
    SHEAF_CHECK(check_odd("zinger-width", options->zinger_width));
    SHEAF_CHECK(check_odd("ring-width", options->ring_width));
    SHEAF_CHECK(check_odd("large-ring-width", options->large_ring_width));
    if (range->count && range->values[0] >= range->values[1])
        return sheaf_fail(SHEAF_BAD_INPUT, "--output-range takes a low value and then a higher one");
    if (options->sweep.count && isfinite(options->center))
        return sheaf_fail(SHEAF_BAD_INPUT, "--center and --center-sweep both give the centre; leave one out");
    if (options->sweep.count)
        options->center = SHEAF_AUTOMATIC;
    if (options->method == TOMO_TV && isnan(options->lower))
        options->lower = 0;
    if (options->lower >= options->upper)
        return sheaf_fail(SHEAF_BAD_INPUT, "--upper-bound %g is not above --lower-bound %g", options->upper,
                          options->lower);
    if (options->precision < 0)
        options->precision = options->method == TOMO_FBP ? SHEAF_HALF : SHEAF_SPLIT;
    if (options->iterations == 0)
        options->iterations = iterations[options->method];
    return SHEAF_OK;
}

/* A diverging beam is a parallel one over a shorter way, with the pixels at the axis (Fresnel's scaling). */
static sheaf_status resolve_paganin(tomo *state, const sheaf_log *log)
{
    static const double metres[] = {0, 1, 1e-2, 1e-3, 1e-6, 1e-9, 0}; /* in each --length-unit */
    tomo_options *options = &state->options;
    const double unit = state->knows_sizes ? metres[options->length_unit] : 0,
                 magnification = tomo_magnification(options);
    const sheaf_path name = tomo_length_unit(state);
    double *decay = state->source.cleaning.decay;
    if (isnan(options->propagation) && options->detector_distance > 0)
        options->propagation = options->detector_distance;
    if (isnan(options->energy) || isnan(options->propagation) || unit == 0)
        return sheaf_fail(SHEAF_BAD_INPUT, "--paganin needs %s",
                          isnan(options->energy) ? "--energy, in keV"
                          : unit == 0            ? "--pixel-size, and a --length-unit such as mm or um"
                                                 : "--propagation, from the sample to the detector");
    if (!state->source.is_transmission)
        return sheaf_fail(SHEAF_BAD_INPUT,
                          "--paganin takes counts or transmission, and %s is taken as line integrals (--values)",
                          state->source.data.input.dataset->name.text);
    const double wavelength = KEV_METRES / options->energy / unit;
    const double length = sqrt(wavelength * options->propagation / magnification * options->paganin / (4 * M_PI));
    for (int axis = 0; axis < 2; axis++)
        decay[axis] = length * magnification / options->pixel_size.values[axis];
    sheaf_set_message("%g keV over %g %s, on pixels of %g %s: Paganin's filter decays over %.3g pixels",
                      options->energy, options->propagation, name.text, options->pixel_size.values[1], name.text,
                      decay[1]);
    if (fmax(decay[0], decay[1]) > (double)state->source.crop.count[2])
        return sheaf_fail(SHEAF_BAD_INPUT, "%s, more than the detector's width; are both lengths in %s?",
                          sheaf_message(), name.text);
    sheaf_say(log, decay[1] < 0.2 ? SHEAF_WARNING : SHEAF_NOTE, "%s%s", sheaf_message(),
              decay[1] < 0.2 ? ", and so does next to nothing; are both lengths in that unit?" : "");
    return SHEAF_OK;
}

sheaf_status tomo_resolve_choices(tomo *state, const sheaf_log *log)
{
    tomo_options *options = &state->options;
    if (options->method == TOMO_TV) {
        if (isnan(options->strength))
            options->strength = round(sqrt(state->scan.flat.geometry.views) * 5) / 1000;
        if (options->gradient_3d < 0)
            options->gradient_3d = tomo_is_cone(state);
        sheaf_say(log, SHEAF_NOTE, "total variation in %s, at --strength %g", options->gradient_3d ? "3D" : "2D",
                  options->strength);
    }
    if (options->split == SHEAF_SPLIT_ITEMS && !tomo_is_coupled(state))
        return sheaf_fail(
            SHEAF_BAD_INPUT,
            "--split slabs goes with a solver in a cone, or with --gradient 3d; this job's units are slabs already");
    if (tomo_is_cone(state) && tomo_solves(state))
        sheaf_say(log, options->rows.count ? SHEAF_WARNING : SHEAF_NOTE,
                  "if the sample goes on above or below the volume, a solver puts what the rays meet there into the "
                  "outer slices");
    state->source.cleaning.zinger_threshold = isnan(options->zingers) ? 0 : options->zingers;
    state->source.cleaning.zinger_width = (int)options->zinger_width;
    state->source.rings =
        (sheaf_ring_settings){(sheaf_ring_method)options->rings, (int)options->ring_width,
                              (int)options->large_ring_width, options->ring_contrast, options->ring_strength};
    return isnan(options->paganin) ? SHEAF_OK : resolve_paganin(state, log);
}
