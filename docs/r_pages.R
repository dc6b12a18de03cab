# Writes the site's R pages as Markdown in the current folder. `build_site.py` runs it.

for (path in Sys.glob("vignettes/*.Rmd")) {
  page <- sub("Rmd$", "md", basename(path))
  knitr::opts_chunk$set(error = FALSE, fig.path = sub("\\.md$", "-", page), fig.cap = "", dpi = 100)
  withr::with_dir("vignettes", knitr::knit(basename(path), page, quiet = TRUE, envir = new.env()))
  lines <- readLines(page <- file.path("vignettes", page))
  writeLines(c(paste("#", rmarkdown::yaml_front_matter(path)$title), lines[-seq_len(which(lines == "---")[2])]), page)
}

help_page <- function(topic) {
  html <- tempfile(fileext = ".html")
  tools::Rd2HTML(topic, html, package = "beamsieve", standalone = FALSE)
  part <- function(tag) unlist(topic[vapply(topic, attr, "", "Rd_tag") == tag])
  body <- grep("^<h2>", readLines(html), invert = TRUE, value = TRUE)
  c(sprintf("## %s: %s", part("\\name"), paste(part("\\title"), collapse = "")), "", "````{raw} html", body, "````", "")
}
topics <- tools::Rd_db("beamsieve")
topics <- topics[order(names(topics) != "beamsieve.Rd")]
writeLines(c("# R reference", "", unlist(lapply(topics, help_page))), "r-reference.md")
