# Draws the core's pictures with ggplot2.

#' @importFrom rlang .data
draw <- function(picture) {
  table <- unpack_table(picture$table)
  series <- table[["series"]] %||% ""
  table$series <- factor(series, unique(series))
  colours <- rep_len(picture$colours, nlevels(table$series))
  layers <- switch(picture$geometry,
    bars = bar_layers, line = line_layers, points = point_layers, curve = curve_layers, residuals = residual_layers,
    panels = panel_layers, forest = forest_layers
  )
  ggplot2::ggplot() +
    (if (picture$geometry == "forest") ggplot2::geom_vline(xintercept = as.numeric(picture$x_scale == "log"))) +
    (if (picture$geometry == "panels") {
      ggplot2::geom_hline(yintercept = as.numeric(picture$y_scale == "log"), colour = "grey")
    }) +
    layers(table, picture$colours) +
    ggplot2::scale_colour_manual(values = colours, guide = if (length(colours) > 1) "legend" else "none") +
    (if (picture$x_scale == "log") ggplot2::scale_x_log10(labels = plain_numbers)) +
    (if (picture$y_scale == "log") ggplot2::scale_y_log10(labels = plain_numbers)) +
    ggplot2::labs(title = picture$title, x = picture$x_label, y = picture$y_label, colour = NULL) +
    ggplot2::theme_minimal() +
    ggplot2::theme(plot.caption = ggplot2::element_text(hjust = 0, size = 10))
}

plain_numbers <- function(breaks) vapply(breaks, format, "")

wrap <- function(labels, width = 45) vapply(strwrap(labels, width, simplify = FALSE), paste, "", collapse = "\n")

forest_layers <- function(table, colours) {
  table$label <- factor(table$label, rev(unique(table$label)))
  list(
    ggplot2::geom_pointrange(
      ggplot2::aes(.data$x, .data$label, xmin = .data$low, xmax = .data$high, colour = .data$series), table,
      shape = 15, size = 0.4, position = ggplot2::position_dodge(0.6), na.rm = TRUE
    ),
    ggplot2::scale_y_discrete(labels = wrap)
  )
}

# Facets share one kind of scale, so levels get places on it far from any number, and their names as its labels.
level_scale <- function(places, labels) {
  is_shown <- function(limits) places >= limits[1] & places <= limits[2]
  ggplot2::scale_x_continuous(
    breaks = function(limits) if (any(is_shown(limits))) places[is_shown(limits)] else pretty(limits, 4),
    labels = function(breaks) {
      ifelse(breaks %in% places, wrap(labels[match(breaks, places)], 12), format(breaks, trim = TRUE))
    },
    minor_breaks = NULL, guide = ggplot2::guide_axis(check.overlap = TRUE)
  )
}

panel_layers <- function(table, colours) {
  table$panel <- factor(table$panel, unique(table$panel))
  is_level <- nzchar(table$label)
  table$x[is_level] <- table$x[is_level] + pi - 1e10 - 1e4 * as.integer(table$panel[is_level])
  levels <- table[is_level, ]
  lines <- table[!is_level & !table$is_point, ]
  band <- ggplot2::aes(.data$x, .data$y, ymin = .data$low, ymax = .data$high, colour = .data$series)
  own <- ggplot2::aes(.data$x, .data$reference, group = .data$series)
  list(
    ggplot2::geom_ribbon(
      ggplot2::aes(.data$x, ymin = .data$low, ymax = .data$high, fill = .data$series), lines[!is.na(lines$low), ],
      alpha = 0.2
    ),
    ggplot2::scale_fill_manual(values = rep_len(colours, nlevels(table$series)), guide = "none"),
    ggplot2::geom_line(ggplot2::aes(.data$x, .data$y, colour = .data$series), lines, na.rm = TRUE),
    ggplot2::geom_linerange(band, levels, position = ggplot2::position_dodge(0.3), na.rm = TRUE),
    ggplot2::geom_point(ggplot2::aes(.data$x, .data$y, colour = .data$series), levels,
      position = ggplot2::position_dodge(0.3), na.rm = TRUE
    ),
    ggplot2::geom_blank(ggplot2::aes(xmin = .data$x - 0.5, xmax = .data$x + 0.5), levels),
    if (!is.null(table[["reference"]])) {
      list(
        ggplot2::geom_line(own, lines, linetype = "dashed", colour = colours[2], na.rm = TRUE),
        ggplot2::geom_point(own, levels, shape = 4, colour = colours[2], na.rm = TRUE)
      )
    },
    ggplot2::geom_rug(ggplot2::aes(.data$x), table[table$is_point, ], alpha = 0.3),
    level_scale(levels$x[!duplicated(levels$x)], levels$label[!duplicated(levels$x)]),
    ggplot2::facet_wrap("panel", scales = "free_x")
  )
}

bar_layers <- function(table, colours) {
  table$label <- factor(table$label, rev(unique(table$label)))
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

point_layers <- function(table, colours) {
  limits <- ggplot2::aes(.data$x, ymin = .data$low, ymax = .data$high, colour = .data$series)
  list(
    ggplot2::geom_abline(colour = "grey"),
    if (!is.null(table[["low"]])) ggplot2::geom_linerange(limits, table, na.rm = TRUE),
    scatter_layer(table)
  )
}

scatter_layer <- function(table) {
  is_crowded <- nrow(table) > 100
  ggplot2::geom_point(
    ggplot2::aes(.data$x, .data$y, colour = .data$series), table,
    alpha = if (is_crowded) 0.5 else 1, size = if (is_crowded) 1.2 else 2.5
  )
}
