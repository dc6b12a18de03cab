#' Plot a fit, feature weights or stability
#'
#' Methods for [ggplot2::autoplot()].
#'
#' @param object A result of [beamsieve()], [calculate_feature_weights()], [search_formulas()] or
#'   [stability_report()].
#' @param type For a fit: the `"curve"` over the data with its band, the `"residuals"`, the `"front"` of rival
#'   equations, each term's `"effects"`, the forward `"path"` of fit against equation size, or the `"fit"` of observed
#'   against predicted. `"auto"` is the curve for an equation in one or two columns, and otherwise the effects.
#' @param data Rows for `"curve"`, `"residuals"` or `"fit"`; by default the training rows.
#' @param ... Must be empty.
#' @return A ggplot.
#' @examplesIf nzchar(Sys.getenv("RETICULATE_PYTHON")) && requireNamespace("ggplot2", quietly = TRUE)
#' ggplot2::autoplot(beamsieve(Volume ~ ., trees), type = "fit")
#' @exportS3Method ggplot2::autoplot
autoplot.beamsieve <- function(object, # nolint: object_name.
                               type = c("auto", "curve", "residuals", "front", "effects", "path", "fit"),
                               data = NULL, ...) {
  refuse_dots(...)
  type <- rlang::arg_match(type)
  shows_rows <- type %in% c("auto", "curve", "residuals", "fit")
  if (!shows_rows && !is.null(data)) refuse("{.arg data} does not go with {.code type = \"{type}\"}.")
  rows <- NULL
  if (shows_rows) {
    check_fit(object, needs_rows = is.null(data) && type %in% c("residuals", "fit"))
    rows <- if (is.null(data)) object$rows else new_rows(object, plain_data(check_data(data)), rlang::current_env())
  }
  picture <- ask("picture", kind = type, model = object$model, rows = rows)
  draw(picture)
}

new_rows <- function(fit, data, call) {
  blueprint <- fit$blueprint
  response <- evaluate_in(blueprint$response, data, blueprint$env, call, if (is.null(fit$rows)) "data")
  pack_rows(new_columns(blueprint, data, call), response, fit$family, blueprint, data, call)
}

#' @rdname autoplot.beamsieve
#' @exportS3Method ggplot2::autoplot
autoplot.beamsieve_weights <- function(object, ...) { # nolint: object_name.
  refuse_dots(...)
  picture <- ask("picture", kind = "weights", table = pack_table(object))
  draw(picture)
}

#' @rdname autoplot.beamsieve
#' @exportS3Method ggplot2::autoplot
autoplot.beamsieve_search <- function(object, ...) { # nolint: object_name.
  autoplot.beamsieve_weights(object$weights, ...)
}

#' @rdname autoplot.beamsieve
#' @exportS3Method ggplot2::autoplot
autoplot.beamsieve_stability <- function(object, ...) { # nolint: object_name.
  refuse_dots(...)
  picture <- ask("picture", kind = "stability", table = pack_table(object$terms))
  draw(picture)
}

#' @importFrom rlang .data
draw <- function(picture) {
  table <- unpack_table(picture$table)
  series <- table[["series"]] %||% ""
  table$series <- factor(series, unique(series))
  colours <- rep_len(picture$colours, nlevels(table$series))
  layers <- switch(picture$geometry,
    bars = bar_layers, line = line_layers, points = point_layers, curve = curve_layers, residuals = residual_layers
  )
  ggplot2::ggplot() +
    layers(table, picture$colours) +
    ggplot2::scale_colour_manual(values = colours, guide = if (length(colours) > 1) "legend" else "none") +
    (if (picture$x_scale == "log") ggplot2::scale_x_log10()) +
    (if (picture$y_scale == "log") ggplot2::scale_y_log10()) +
    ggplot2::labs(title = picture$title, x = picture$x_label, y = picture$y_label, colour = NULL) +
    ggplot2::theme_minimal() +
    ggplot2::theme(plot.caption = ggplot2::element_text(hjust = 0, size = 10))
}

bar_layers <- function(table, colours) {
  table$label <- factor(table$label, rev(unique(table$label)))
  wrap <- function(labels) vapply(strwrap(labels, 45, simplify = FALSE), paste, "", collapse = "\n")
  dodge <- ggplot2::position_dodge(0.75)
  thickness <- min(6, 70 / nrow(table), 8 / nlevels(table$series))
  list(
    ggplot2::geom_linerange(
      ggplot2::aes(y = .data$label, xmin = .data$low, xmax = .data$high, colour = .data$series), table,
      linewidth = thickness, position = dodge
    ),
    ggplot2::geom_vline(xintercept = 0),
    ggplot2::scale_y_discrete(labels = wrap),
    if (!is.null(table[["reference"]])) {
      list(
        ggplot2::geom_linerange(
          ggplot2::aes(y = .data$label, xmin = .data$high - .data$spread, xmax = .data$high + .data$spread), table
        ),
        ggplot2::geom_point(
          ggplot2::aes(.data$reference, .data$label), table,
          shape = 18, size = 4, colour = colours[2]
        )
      )
    }
  )
}

line_layers <- function(table, colours) {
  mapping <- ggplot2::aes(.data$x, .data$y, colour = .data$series)
  list(
    if (nrow(table) > 1) ggplot2::geom_line(mapping, table),
    ggplot2::geom_point(mapping, table),
    ggplot2::geom_point(mapping, table[table$marked, ], shape = 1, size = 5, stroke = 1.2, colour = colours[2]),
    ggplot2::scale_x_continuous(breaks = function(limits) unique(round(pretty(limits)))),
    if (!is.null(table[["label"]])) {
      list(
        ggplot2::geom_text(ggplot2::aes(.data$x, .data$y, label = substr(.data$label, 1, 1)), table, vjust = -1.2),
        ggplot2::scale_y_continuous(expand = ggplot2::expansion(0.12)),
        ggplot2::labs(caption = paste(table$label, collapse = "\n"))
      )
    }
  )
}

curve_layers <- function(table, colours) {
  line <- table[!table$is_point, ]
  list(
    ggplot2::geom_ribbon(
      ggplot2::aes(.data$x, ymin = .data$low, ymax = .data$high, fill = .data$series), line,
      alpha = 0.2, na.rm = TRUE
    ),
    ggplot2::scale_fill_manual(values = rep_len(colours, nlevels(table$series)), guide = "none"),
    ggplot2::geom_line(ggplot2::aes(.data$x, .data$y, colour = .data$series), line),
    scatter_layer(table[table$is_point, ])
  )
}

residual_layers <- function(table, colours) {
  list(ggplot2::geom_hline(yintercept = 0, colour = "grey"), scatter_layer(table))
}

point_layers <- function(table, colours) list(ggplot2::geom_abline(colour = "grey"), scatter_layer(table))

scatter_layer <- function(table) {
  is_crowded <- nrow(table) > 100
  ggplot2::geom_point(
    ggplot2::aes(.data$x, .data$y, colour = .data$series), table,
    alpha = if (is_crowded) 0.5 else 1, size = if (is_crowded) 1.2 else 2.5
  )
}
