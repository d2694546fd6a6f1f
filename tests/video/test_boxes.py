import numpy as np
import pytest
from footage import HEIGHT, WIDTH, film

from resight import ResightError
from resight.video.frames import read_frames
from resight.video.mot import BoxFile

MOT = "2,7,10.5,20,30,40\n1,7,111,20,30,40\n"
RIGHT = {1: {7: [111, 20, 141, 60]}, 2: {7: [10.5, 20, 40.5, 60]}}
SINK = "x_min,y_min,x_max,y_max,class_id,confidence,tracker_id,class_name,{}\n"


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    path = tmp_path_factory.mktemp("video") / "door.mp4"
    film(path, {1: (1, 6)})
    return path


@pytest.fixture
def read(video, tmp_path):
    def read(text):
        (tmp_path / "b.txt").write_bytes(text.encode())
        return BoxFile(tmp_path / "b.txt", video)

    return read


def boxes_of(source, video):
    seen = {frame.number: source.update(frame) for frame in read_frames(video, only=source.frames)}
    return {
        n: dict(zip(each.tracks.tolist(), each.boxes.round(2).tolist(), strict=True))
        for n, each in seen.items()
    }


FORMS = {
    "plain": MOT,
    "spreadsheet": "\ufeffFrame;ID;bb_left;bb_top;bb_width;bb_height\r\n\r\n"
    "1;7;111;20;30;40\r\n2;7;10,5;20;30;40\r\n;;;;;\r\n",
    "title and sep=": "sep=;\nDoor, Monday;;;;;\n" + MOT.replace(",", ";"),
    "quoted decimal comma": MOT.replace("10.5", '"10,5"'),
    "spaces and no confidence": "1 7 111 20 30 40 0 -1\n2\t7\t10.5\t20\t30\t40\t0\t-1\n",
    "comments": "# frame, id, x, y, w, h\n# by hand\n" + MOT,
    "pandas' column numbers": "0,1,2,3,4,5\n" + MOT,
    "frames from 0": "1,7,10.5,20,30,40\n0,7,111,20,30,40\n",
    "centres": "frame,id,xc,yc,w,h\n1,7,126,40,30,40\n2,7,25.5,40,30,40\n",
    "centres and a place in the world": "frame,id,bb_cx,bb_cy,bb_w,bb_h,x,y,z\n"
    "1,7,126,40,30,40,-1,-1,-1\n2,7,25.5,40,30,40,-1,-1,-1\n",
    "a car, by name": "frame,id,x,y,w,h,name\n" + MOT.replace("\n", ",person\n") + "2,8,1,1,9,9,car\n",
    "people's names": "frame,id,x,y,w,h,name\n" + MOT.replace("\n", ",Ann\n"),
    "MOT's classes, named": "frame,id,x,y,w,h,class,visibility\n"
    + MOT.replace("\n", ",7,1\n")
    + "2,8,1,1,9,9,3,1\n",
    "corners": "frame,id,x1,y1,x2,y2\n1,7,111,20,141,60\n2,7,10.5,20,40.5,60\n",
    "corners from 0": "frame,id,x0,y0,x1,y1\n1,7,111,20,141,60\n2,7,10.5,20,40.5,60\n",
    "another order": ",Height,Track ID,Top,Left,Frame,Width (px)\n0,40,7,20,111,1,30\n1,40,7,20,10.5,2,30\n",
    "shares": "frame,id,x,y,w,h\n1,7,.346875,.125,.09375,.25\n2,7,.0328125,.125,.09375,.25\n",
    "ignored rows": MOT.replace("\n", ",1\n") + "2,8,1,1,9,9,0\n",
    "a car, by MOT's classes": MOT.replace("\n", ",1,1,1.0\n") + "2,8,1,1,9,9,1,3,1.0\n",
    "a car, by YOLO's classes": MOT.replace("\n", ",0.9,0,-1\n") + "2,8,1,1,9,9,0.9,2,-1\n",
    "a hidden person": MOT.replace("\n", ",1,1,0.8\n") + "3,7,1,1,90,150,1,1,0.05\n",
    "MOT15's place in the world": "2,7,10.5,20,30,40,1,3,0.5,0\n1,7,111,20,30,40,1,4,0.5,0\n",
    "unconfirmed": "1,-1,5,5,9,9,0.4\n1,-1,50,5,9,9,0.4\n" + MOT,
    "a repeated id": "1,7,250,90,30,60\n" + MOT + MOT,
    "CSVSink": SINK.format("frame_number")
    + "111,20,141,60,0,.9,7,person,1\n10.5,20,40.5,60,0,.9,7,person,2\n"
    + "1,1,9,9,2,.9,8,car,2\n1,1,9,9,0,.9,,person,2\n",
    "CSVSink with an index": SINK.format("frame_index")
    + "111,20,141,60,0,.9,7,person,0\n10.5,20,40.5,60,0,.9,7,person,1\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_box_files_as_trackers_and_spreadsheets_write_them(read, video, form):
    assert boxes_of(read(FORMS[form]), video) == RIGHT


def test_an_index_counts_from_0_even_if_the_first_frame_is_empty(read):
    assert read("frame_index,id,x,y,w,h\n2,7,5,5,9,9\n").frames.tolist() == [3]
    assert read("frame_index,id,x,y,w,h\n6,7,5,5,9,9\n").frames.tolist() == [6]


def test_a_partly_hidden_box_scores_far_lower(read, video):
    source = read("1,1,5,5,60,120,1,1,0.5\n1,2,99,5,30,60,1,1,1\n")
    assert source.update(next(read_frames(video))).scores.tolist() == [1 / 16, 1]


@pytest.mark.parametrize("confidence", ["", " 0.91"])
def test_ultralytics_labels_of_the_right_video(video, tmp_path, confidence):
    (labels := tmp_path / "track" / "labels").mkdir(parents=True)
    for frame, left in [(1, 111), (2, 10.5)]:
        box = " ".join(map(str, np.array([left + 15, 40, 30, 40]) / ([WIDTH, HEIGHT] * 2)))
        others = f"2 .5 .5 .1 .1{confidence} 8\n0 .5 .5 .1 .1{confidence}\n"
        (labels / f"door_{frame}.txt").write_text(f"0 {box}{confidence} 7\n{others}")
    (labels / "back_door_3.txt").write_text(f"0 .5 .5 .1 .1{confidence} 9\n")
    assert boxes_of(BoxFile(labels, video), video) == boxes_of(BoxFile(labels.parent, video), video) == RIGHT


def test_the_digest_follows_the_boxes_and_not_their_spelling(read):
    longer = read(MOT + "5,7,12,20,30,40\n")
    assert read(FORMS["centres"]).digest == read(MOT).digest == longer.digest_until(0.25) != longer.digest


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "holds no boxes"),
        ("frame,id,x,y,w,h\n", "holds no boxes"),
        ("1,-1,5,5,9,9", "no track numbers"),
        ("1,1,5,5,9,9\n1,1,50,5,9,9\n2,1,5,5,9,9\n2,1,50,5,9,9", "track 1 has two boxes in frame 1"),
        ("1,1,0.1,0.1,0.2,0.5", "within 0–1"),
        ("1,1,5,5,9,9\n2;1;5,5;5;9;9", "line 2: the frame '2;1;5' is not a number"),
        ("1,1,5,5,9,9\n2,1,5,nan,9,9", "line 2 is not"),
        ("1,1,,5,9,9\n2,1,5,5,9,9", "line 1 is not"),
        ("1,1,5,5,9,9\n2,1,5", "line 2 is not"),
        ("1;1;1,005;5;9;9", "thousands or decimals"),
        ("1,1,20,20,84,148\n1,2,220,30,284,158", "right and bottom"),
        ("1,1,5,5,25,55\n2,1,25,5,45,55\n3,1,45,5,65,55", "right and bottom"),
        ("bild,spur,a,b,c,d\n1,1,5,5,9,9", "line 1 has column names that are not known"),
        ("frame,id,x,y,size\n1,1,5,5,9", "does not name a box"),
        (SINK.format("note") + "1,1,9,9,0,.9,7,person,a\n", "no column 'frame'"),
        ("1,1,5,5,9,9,1,3,1", "no boxes of people"),
        ("7,1,5,5,9,9", "up to frame 7, and the video ends at frame 6"),
        ("1,1,900,500,60,120", "outside the 320×160 frame"),
        ("1,1,-2000,5,60,120", "outside the 320×160 frame"),
        ("frame,id,x1,y1,x2,y2\n1,1,100,20,64,128", "no width"),
    ],
)
def test_a_doubtful_box_file_is_refused_with_the_cause(read, text, cause):
    with pytest.raises(ResightError, match=cause):
        read(text)
